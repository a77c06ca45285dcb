find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
# Asking for a version would rule out the other major one, and both serve.
find_package(nanobind CONFIG REQUIRED)
if(nanobind_VERSION VERSION_LESS 2.5)
  message(FATAL_ERROR "frit needs nanobind 2.5 or later, not ${nanobind_VERSION}.")
endif()

# The build folder holds the whole package, so PYTHONPATH=<build>/python works with no install.
set(package ${CMAKE_CURRENT_BINARY_DIR}/frit)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(frit_python NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN frit ${sources})
target_link_libraries(frit_python PRIVATE frit frit_internals)
target_include_directories(frit_python PRIVATE src)
frit_unite_folders(frit_python)
target_compile_options(nanobind-static PRIVATE -w)
set_target_properties(frit_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package}
                                             INSTALL_RPATH "$ORIGIN")

nanobind_add_stub(frit_python_stub MODULE _core OUTPUT ${package}/_core.pyi PYTHON_PATH ${package}
                  PATTERN_FILE ${CMAKE_CURRENT_SOURCE_DIR}/stub_patterns.txt DEPENDS frit_python
                  INCLUDE_PRIVATE)

file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} frit/*.py frit/py.typed)
foreach(module IN LISTS modules)
  configure_file(${module} ${module} COPYONLY)
endforeach()

# The extension makes these modules itself, so they exist once the package is imported.
# The stub generator takes a name such as `zeros_` for a private one.
foreach(module IN ITEMS _kernel_core _linalg _nn distributed fft random)
  nanobind_add_stub(frit_python_stub_${module} MODULE frit.${module} OUTPUT ${package}/${module}.pyi
                    PYTHON_PATH ${CMAKE_CURRENT_BINARY_DIR} DEPENDS frit_python INCLUDE_PRIVATE
                    PATTERN_FILE ${CMAKE_CURRENT_SOURCE_DIR}/stub_patterns.txt)
  if(SKBUILD)
    install(FILES ${package}/${module}.pyi DESTINATION frit)
  endif()
endforeach()

# The classes of the layers and optimisers are written from their C++ definitions.
set(layers ${package}/nn/_generated_layers.py ${package}/nn/_generated_functions.py)
set(classes ${layers} ${package}/_generated_optimizers.py)
add_custom_command(OUTPUT ${classes} DEPENDS frit_python codegen/generate_classes.py
                   COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR} ${Python_EXECUTABLE}
                           ${CMAKE_CURRENT_SOURCE_DIR}/codegen/generate_classes.py ${package})
add_custom_target(frit_python_classes ALL DEPENDS ${classes})

if(SKBUILD)
  install(TARGETS frit_python LIBRARY DESTINATION frit)
  install(FILES ${package}/_core.pyi ${package}/_generated_optimizers.py DESTINATION frit)
  install(FILES ${layers} DESTINATION frit/nn)
  # LAPACK comes as NumPy and SciPy have it. Those files already find each other, by private names.
  execute_process(COMMAND ${Python_EXECUTABLE} -c
                  "import importlib.metadata as m; print(*(f.locate() for f in m.files('scipy-openblas32')), sep=';', end='')"
                  OUTPUT_VARIABLE openblas ERROR_QUIET)
  if(openblas)
    set(licence ${openblas})
    list(FILTER licence INCLUDE REGEX "/LICENSE.txt$")
    list(FILTER openblas INCLUDE REGEX "/lib[^/]*\\.so[.0-9]*$")
    install(PROGRAMS ${openblas} DESTINATION frit/openblas)
    install(FILES ${licence} DESTINATION frit/licenses RENAME scipy-openblas32)
  elseif(FRIT_BUNDLE)
    message(FATAL_ERROR "The wheel takes its LAPACK from the package scipy-openblas32. Install that.")
  else()
    message(WARNING "scipy-openblas32 is not installed, so frit.linalg will need the system's LAPACK.")
  endif()
  if(FRIT_BUNDLE)
    install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND \"${Python_EXECUTABLE}\"
      \"${PROJECT_SOURCE_DIR}/tools/bundle.py\" \"\${CMAKE_INSTALL_PREFIX}/frit\")")
  endif()
endif()
