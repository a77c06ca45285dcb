find_package(OpenMP REQUIRED COMPONENTS CXX)
find_library(FRIT_MPFR_LIBRARY mpfr REQUIRED)

# The tool and the tests share everything but main.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(frit_accuracy STATIC ${sources})
target_include_directories(frit_accuracy PUBLIC ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(frit_accuracy PUBLIC frit_internals ${FRIT_MPFR_LIBRARY}
                                    PRIVATE OpenMP::OpenMP_CXX)

# No flag here changes a value. glibc declares its vector functions only if it sees the macro.
set_property(SOURCE batch.cpp sweep.cpp PROPERTY COMPILE_OPTIONS -O3 -fno-math-errno -fno-trapping-math)
set_property(SOURCE batch.cpp PROPERTY COMPILE_DEFINITIONS __FAST_MATH__)

add_executable(accuracy main.cpp)
target_link_libraries(accuracy PRIVATE frit_accuracy frit)
if(TARGET frit_llvm)
  add_dependencies(accuracy frit_llvm)
endif()
