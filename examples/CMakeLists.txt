add_executable(example_train_and_quantize train_and_quantize.c)
target_link_libraries(example_train_and_quantize PRIVATE stet::stet)

add_executable(example_run_int8 run_int8.c)
target_link_libraries(example_run_int8 PRIVATE stet::runtime)

# lessons/1_autograd.c becomes lesson_1_autograd, and so on. The target `lessons` builds them all.
add_custom_target(lessons)
file(GLOB lessons CONFIGURE_DEPENDS lessons/*.c)
foreach(source IN LISTS lessons)
    get_filename_component(name ${source} NAME_WE)
    add_executable(lesson_${name} ${source})
    target_link_libraries(lesson_${name} PRIVATE stet::stet)
    add_dependencies(lessons lesson_${name})
endforeach()
