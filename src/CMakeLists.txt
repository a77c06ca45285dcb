find_package(Threads REQUIRED)

if(NOT FRIT_MINIMAL)
  find_package(fmt 9 REQUIRED)
elseif(NOT FRIT_FMT_DIR)
  find_package(fmt 9 QUIET)
endif()
add_library(frit_fmt INTERFACE)
if(fmt_FOUND)
  target_link_libraries(frit_fmt INTERFACE fmt::fmt)
else()
  find_path(FRIT_FMT_DIR fmt/core.h REQUIRED DOC "The folder that holds fmt/core.h")
  target_include_directories(frit_fmt SYSTEM INTERFACE ${FRIT_FMT_DIR})
  target_compile_definitions(frit_fmt INTERFACE FMT_HEADER_ONLY)
endif()
if(NOT fmt_FOUND OR fmt_VERSION VERSION_GREATER_EQUAL 12.2)
  # Since 12.2, core.h has `fmt::format` only on request.
  target_compile_definitions(frit_fmt INTERFACE FMT_DEPRECATED_HEAVY_CORE)
endif()

if(NOT FRIT_MINIMAL)
  find_package(nlohmann_json 3.9 REQUIRED)
  # These are found by their files: Debian's CMake packages for them demand much that frit never uses.
  find_path(FRIT_ZIP_INCLUDE zip.h REQUIRED)
  find_library(FRIT_ZIP_LIBRARY zip REQUIRED)
  find_program(FRIT_LLVM_CONFIG NAMES llvm-config-19)
  if(FRIT_LLVM_CONFIG)
    execute_process(COMMAND ${FRIT_LLVM_CONFIG} --prefix OUTPUT_VARIABLE llvm_prefix
                    OUTPUT_STRIP_TRAILING_WHITESPACE)
    find_path(FRIT_LLVM_INCLUDE llvm-c/LLJIT.h PATHS ${llvm_prefix}/include NO_DEFAULT_PATH)
    find_library(FRIT_LLVM_LIBRARY NAMES LLVM-19 LLVM PATHS ${llvm_prefix}/lib NO_DEFAULT_PATH)
  endif()
endif()

# For code that sees frit from inside: its own sources, the LLVM module, the bindings and the tests.
add_library(frit_internals INTERFACE)
target_include_directories(frit_internals INTERFACE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(frit_internals INTERFACE frit_fmt)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
file(GLOB llvm_sources CONFIGURE_DEPENDS backends/llvm/*.cpp)
file(GLOB archive_sources CONFIGURE_DEPENDS io/archives/*.cpp)
list(REMOVE_ITEM sources ${llvm_sources} ${archive_sources})

# Only what the public headers declare is visible, so the tests of internals link these objects.
add_library(frit_objects OBJECT ${sources})
set_target_properties(frit_objects PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                                              VISIBILITY_INLINES_HIDDEN ON)
target_link_libraries(frit_objects PUBLIC frit_internals Threads::Threads ${CMAKE_DL_LIBS})
# Copying two fields as one vector stalls if they have just been written, as on each op's path.
target_compile_options(frit_objects PRIVATE -fno-tree-slp-vectorize)

add_library(frit SHARED)
add_library(frit::frit ALIAS frit)
target_compile_features(frit PUBLIC cxx_std_20)
target_include_directories(frit PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                       $<INSTALL_INTERFACE:include>)
target_link_libraries(frit PRIVATE frit_objects)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  # Calls within the library go straight to their targets, and can be inlined.
  target_compile_options(frit_objects PRIVATE -fno-semantic-interposition -fno-plt)
  target_link_options(frit PRIVATE LINKER:-Bsymbolic-functions
                                   LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  set_property(TARGET frit PROPERTY LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
endif()
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  target_compile_options(frit_objects PRIVATE -O2) # An enclosing project chose no build type.
endif()
target_compile_definitions(frit_objects PRIVATE FRIT_VERSION="${PROJECT_VERSION}")
# Neither flag changes a value; errno and floating-point traps would only keep loops scalar.
set_property(SOURCE backends/interpreter/loops.cpp PROPERTY COMPILE_OPTIONS -fno-math-errno -fno-trapping-math)
# Its loops' speed would otherwise vary by a quarter with where the linker happens to put them.
set_property(SOURCE backends/cpu/transpose.cpp PROPERTY COMPILE_OPTIONS -falign-functions=64 -falign-loops=32)
# For the pragmas that vectorise loops. It needs no OpenMP runtime.
target_compile_options(frit_objects PRIVATE -fopenmp-simd)
# They take long to compile, so each vector unit's are built by themselves.
file(GLOB microkernels backends/cpu/microkernels/*.cpp backends/cpu/quantized/*.cpp
     backends/cpu/fft/avx*.cpp backends/cpu/fft/baseline.cpp)
set_source_files_properties(${microkernels} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                                                       COMPILE_OPTIONS "-falign-loops=32;-Wno-psabi")

if(NOT FRIT_MINIMAL)
  target_sources(frit_objects PRIVATE ${archive_sources})
  target_include_directories(frit_objects SYSTEM PRIVATE ${FRIT_ZIP_INCLUDE})
  target_link_libraries(frit_objects PUBLIC ${FRIT_ZIP_LIBRARY} PRIVATE nlohmann_json::nlohmann_json)
  set(FRIT_HAS_ARCHIVES ON)
endif()

frit_unite_folders(frit_objects)

set(libraries frit)
set(llvm_module "")
if(FRIT_LLVM_INCLUDE AND FRIT_LLVM_LIBRARY AND NOT FRIT_MINIMAL)
  add_library(frit_llvm MODULE ${llvm_sources})
  target_include_directories(frit_llvm SYSTEM PRIVATE ${FRIT_LLVM_INCLUDE})
  frit_unite_folders(frit_llvm)
  # From this archive it takes a few functions on the IR.
  add_library(frit_archive STATIC EXCLUDE_FROM_ALL $<TARGET_OBJECTS:frit_objects>)
  target_link_libraries(frit_llvm PRIVATE frit_archive frit_internals)
  set_target_properties(frit_llvm PROPERTIES CXX_VISIBILITY_PRESET hidden INSTALL_RPATH_USE_LINK_PATH ON)
  if(CMAKE_SYSTEM_NAME STREQUAL Linux)
    # Other copies of LLVM in the process, such as Numba's, must not meet this one.
    target_link_options(frit_llvm PRIVATE LINKER:--gc-sections,--as-needed
                        LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/backends/llvm/exports.map)
  endif()
  if(FRIT_BUNDLE)
    execute_process(COMMAND ${FRIT_LLVM_CONFIG} --link-static --libfiles orcjit passes native
                    OUTPUT_VARIABLE archives COMMAND_ERROR_IS_FATAL ANY)
    separate_arguments(archives UNIX_COMMAND ${archives})
    target_link_libraries(frit_llvm PRIVATE ${archives} z zstd)
  else()
    target_link_libraries(frit_llvm PRIVATE ${FRIT_LLVM_LIBRARY})
  endif()
  # Nothing links to it, so an enclosing project would otherwise leave it out.
  set_property(TARGET frit_llvm PROPERTY EXCLUDE_FROM_ALL FALSE)
  list(APPEND libraries frit_llvm)
  set(llvm_module ${CMAKE_SHARED_MODULE_PREFIX}frit_llvm${CMAKE_SHARED_MODULE_SUFFIX})
elseif(NOT FRIT_MINIMAL)
  message(WARNING "LLVM 19 (llvm-19-dev) was not found, so kernels will only be interpreted.")
endif()

# As a header, this neither takes files out of their folder's unit nor changes the other units' flags.
file(CONFIGURE OUTPUT generated/dependencies.hpp CONTENT [[
#cmakedefine01 FRIT_HAS_ARCHIVES
#define FRIT_LLVM_MODULE "@llvm_module@"
]])
target_include_directories(frit_objects PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

if(SKBUILD)
  install(TARGETS ${libraries} LIBRARY DESTINATION frit)
else()
  include(GNUInstallDirs)
  install(TARGETS ${libraries} EXPORT frit_targets LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ DESTINATION include)
  install(EXPORT frit_targets NAMESPACE frit:: FILE fritConfig.cmake
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/frit)
  include(CMakePackageConfigHelpers)
  write_basic_package_version_file(fritConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/fritConfigVersion.cmake
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/frit)
endif()
