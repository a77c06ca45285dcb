find_package(GTest REQUIRED)

# One program for each folder, named after the layer that it tests.
file(GLOB_RECURSE all_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.cpp)
list(TRANSFORM all_tests REPLACE "/.*" "" OUTPUT_VARIABLE layers)
list(REMOVE_DUPLICATES layers)

add_library(frit_test_support OBJECT support/support.cpp)
target_include_directories(frit_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(frit_test_support PUBLIC frit_objects GTest::gtest_main GTest::gmock)
# The library is what has to be fast; the tests have to build quickly.
target_compile_options(frit_test_support PUBLIC -O0)

add_subdirectory(emulation)

foreach(layer IN LISTS layers)
  set(sources ${all_tests})
  list(FILTER sources INCLUDE REGEX "^${layer}/")
  add_executable(${layer}_test ${sources})
  target_link_libraries(${layer}_test PRIVATE frit_test_support frit_objects)
  frit_unite_folders(${layer}_test)
  # frit looks for its LLVM module beside itself.
  set_property(TARGET ${layer}_test PROPERTY RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/src)
  if(TARGET frit_llvm)
    add_dependencies(${layer}_test frit_llvm)
  endif()
  add_test(NAME ${layer} COMMAND ${layer}_test --gtest_brief=1)
  set_property(TEST ${layer} PROPERTY ENVIRONMENT FRIT_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache)
endforeach()
target_link_libraries(math_test PRIVATE frit_accuracy)
target_link_libraries(metal_test PRIVATE frit_accuracy)
target_link_libraries(ops_test PRIVATE ${FRIT_MPFR_LIBRARY})
target_sources(faults_test PRIVATE faults/heap.cpp)
target_include_directories(kernel_test PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_include_directories(nn_test PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_sources(nn_test PRIVATE ../examples/common/sampling.cpp ../examples/gpt/generator.cpp
                               ../examples/gpt/model.cpp)

# The compiler itself must say what is wrong with a value as a condition.
add_test(NAME value_as_bool COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -DFRIT_MISTAKE
         -I${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}/kernel/value_as_bool.hpp)
set_property(TEST value_as_bool PROPERTY PASS_REGULAR_EXPRESSION "In a kernel, use kernel::when")

# And with each way to change a value.
foreach(mistake IN ITEMS ASSIGN UPDATE SWAP LINE LANE STORE)
  add_test(NAME value_changed_by_${mistake} COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -DFRIT_${mistake}
           -I${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}/kernel/value_changed.hpp)
  set_property(TEST value_changed_by_${mistake} PROPERTY PASS_REGULAR_EXPRESSION "Declare it as a kernel::Variable")
endforeach()

# A program that is linked to Open MPI itself. Its ranks stay on this machine.
find_program(FRIT_MPIRUN mpirun)
find_library(FRIT_MPI_LIBRARY libmpi.so.40)
if(FRIT_MPIRUN AND FRIT_MPI_LIBRARY)
  add_executable(own_mpi distributed/own_mpi.cpp)
  target_link_libraries(own_mpi PRIVATE frit ${FRIT_MPI_LIBRARY})
  foreach(starter IN ITEMS program frit)
    add_test(NAME mpi_started_by_${starter}
             COMMAND ${FRIT_MPIRUN} --allow-run-as-root --oversubscribe --mca btl self,vader --mca pml ob1
                     -n 2 $<TARGET_FILE:own_mpi> ${starter})
    # Open MPI leaves allocations of its own behind, in modules that it has unloaded.
    set_property(TEST mpi_started_by_${starter} PROPERTY ENVIRONMENT LSAN_OPTIONS=detect_leaks=0)
  endforeach()
endif()

# These run on emulations of their vendors' libraries, whose code stays out of the other cache.
foreach(layer IN ITEMS backends cuda kernel metal tensor)
  if(TARGET ${layer}_test)
    add_dependencies(${layer}_test frit_drivers)
    target_link_libraries(${layer}_test PRIVATE frit_emulation)
    set_property(TEST ${layer} PROPERTY ENVIRONMENT FRIT_DRIVER_PATH=${PROJECT_BINARY_DIR}/drivers
                                                    FRIT_CACHE_DIR=${PROJECT_BINARY_DIR}/emulated-cache)
  endif()
endforeach()
target_link_libraries(cuda_test PRIVATE frit_emulated_cuda)

# Where the CUDA toolkit is installed, some tests hold frit against its headers and its compiler.
set(toolkits ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda)
find_path(FRIT_CUDA_INCLUDE cublas_api.h PATHS ${toolkits} PATH_SUFFIXES include NO_DEFAULT_PATH)
find_library(FRIT_NVRTC_LIBRARY nvrtc PATHS ${toolkits} PATH_SUFFIXES lib64 lib NO_DEFAULT_PATH)
if(FRIT_CUDA_INCLUDE AND FRIT_NVRTC_LIBRARY)
  target_include_directories(cuda_test SYSTEM PRIVATE ${FRIT_CUDA_INCLUDE})
  target_compile_definitions(cuda_test PRIVATE FRIT_REAL_NVRTC="${FRIT_NVRTC_LIBRARY}")
endif()
