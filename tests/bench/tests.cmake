# Benchmarks are no tests. They are built with the suites so that they keep up with the library.
add_executable(time_ops ${CMAKE_CURRENT_LIST_DIR}/time_ops.c)
target_link_libraries(time_ops PRIVATE stet_autograd)
add_executable(time_scaling ${CMAKE_CURRENT_LIST_DIR}/time_scaling.c)
target_link_libraries(time_scaling PRIVATE stet_stet)
