# Emulations of GPU vendors' libraries, which run generated kernels on the host. With
# FRIT_DRIVER_PATH=<build>/drivers, frit finds them in place of the real ones.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/drivers)
# What tests link lies apart, or frit would find the emulations through those programs' own paths.
set(linked_folder ${PROJECT_BINARY_DIR}/drivers/linked)

add_library(frit_emulation SHARED device_memory.cpp host_kernel.cpp workgroups.cpp)
set_property(TARGET frit_emulation PROPERTY LIBRARY_OUTPUT_DIRECTORY ${linked_folder})
target_include_directories(frit_emulation PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(frit_emulation PUBLIC frit_fmt ${CMAKE_DL_LIBS})
set_property(SOURCE host_kernel.cpp PROPERTY COMPILE_DEFINITIONS
             FRIT_HOST_COMPILER="${CMAKE_CXX_COMPILER}"
             FRIT_KERNEL_HEADERS="${CMAKE_CURRENT_SOURCE_DIR}/headers"
             FRIT_KERNEL_CACHE="${PROJECT_BINARY_DIR}/emulated-kernels")
# The sanitizers cannot follow its jumps between stacks.
set_property(SOURCE workgroups.cpp PROPERTY COMPILE_OPTIONS -fno-sanitize=all)

# Builds all of them. Each folder adds its own.
add_custom_target(frit_drivers)
add_subdirectory(cuda)
add_subdirectory(metal)
