# A separate project that uses stet in one of the ways that the docs give. check.cmake drives it.
cmake_minimum_required(VERSION 3.18)
project(consumer LANGUAGES C)

if(WAY STREQUAL "find_package")
    find_package(stet 0.1 REQUIRED)
elseif(WAY STREQUAL "add_subdirectory")
    add_subdirectory(${STET_SOURCE} stet)
elseif(WAY STREQUAL "FetchContent")
    include(FetchContent)
    FetchContent_Declare(stet SOURCE_DIR ${STET_SOURCE})
    FetchContent_MakeAvailable(stet)
endif()
add_subdirectory(${STET_SOURCE}/examples examples)
