add_executable(example_train_and_quantize train_and_quantize.c)
target_link_libraries(example_train_and_quantize PRIVATE stet::stet)

add_executable(example_run_int8 run_int8.c)
target_link_libraries(example_run_int8 PRIVATE stet::runtime)
