pkg_check_modules(STET_CMOCKA REQUIRED IMPORTED_TARGET cmocka)

get_property(libraries GLOBAL PROPERTY STET_LIBRARIES)
file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(stet_test_support STATIC ${support})
target_include_directories(stet_test_support PUBLIC . ${PROJECT_SOURCE_DIR}/tensor)
target_link_libraries(stet_test_support PUBLIC ${libraries} PkgConfig::STET_CMOCKA)

# Each test_*.c is one cmocka program.
file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.c)
foreach(suite IN LISTS suites)
    string(REGEX REPLACE "^(.*)/test_(.*)\\.c$" "test_\\1_\\2" name ${suite})
    add_executable(${name} ${suite})
    target_link_libraries(${name} PRIVATE stet_test_support)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    add_test(NAME ${name} COMMAND ${name})
endforeach()
