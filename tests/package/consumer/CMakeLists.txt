# A separate project that uses stet in the ways that docs/install.md gives. ../use.cmake drives it.
cmake_minimum_required(VERSION 3.18)
project(consumer LANGUAGES C CXX)

if(STET_URL)
    include(FetchContent)
    FetchContent_Declare(stet GIT_REPOSITORY ${STET_URL} GIT_TAG main)
    FetchContent_MakeAvailable(stet)
else()
    find_package(stet 0.1 REQUIRED)
endif()

function(program name source)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

program(convert convert.c stet::stet)
program(run run.c stet::runtime)
program(from_cpp from_cpp.cpp stet::stet)
foreach(kind static shared)
    program(run_${kind} run.c stet::runtime_${kind})
    # From this version on, the order in which a program names both libraries does not matter.
    if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.24)
        program(convert_${kind} convert.c stet::runtime_${kind} stet::stet_${kind})
    else()
        program(convert_${kind} convert.c stet::stet_${kind})
    endif()
endforeach()
