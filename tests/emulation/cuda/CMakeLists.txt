# The state of the emulated GPUs is a library of its own, so that tests can look into it.
add_library(frit_emulated_cuda SHARED image.cpp machine.cpp)
set_property(TARGET frit_emulated_cuda PROPERTY LIBRARY_OUTPUT_DIRECTORY ${linked_folder})
target_link_libraries(frit_emulated_cuda PUBLIC frit_emulation)
set_property(SOURCE image.cpp PROPERTY COMPILE_DEFINITIONS
             FRIT_CUDA_HEADERS="${CMAKE_CURRENT_SOURCE_DIR}/headers")

function(add_emulated name version)
  add_library(frit_stand_in_${name} MODULE ${ARGN})
  target_link_libraries(frit_stand_in_${name} PRIVATE frit_emulated_cuda)
  set_target_properties(frit_stand_in_${name} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${version})
  add_dependencies(frit_drivers frit_stand_in_${name})
endfunction()
add_emulated(cuda 1 driver.cpp)
add_emulated(nvrtc 13 nvrtc.cpp)
add_emulated(cublas 13 cublas.cpp)
add_emulated(cudnn 9 cudnn.cpp)
add_emulated(nccl 2 nccl.cpp)
