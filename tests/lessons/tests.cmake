# Each lesson checks its own claims. It draws its plot in the build folder.
if(STET_EXAMPLES)
    file(GLOB lessons CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/lessons/*.c)
    foreach(source IN LISTS lessons)
        get_filename_component(name ${source} NAME_WE)
        add_test(NAME lesson_${name} COMMAND lesson_${name})
        set_tests_properties(lesson_${name} PROPERTIES FAIL_REGULAR_EXPRESSION "no plot")
    endforeach()
endif()

add_test(NAME lesson_pages COMMAND sh ${CMAKE_CURRENT_LIST_DIR}/check_pages)
