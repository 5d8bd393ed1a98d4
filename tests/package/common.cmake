# What the package tests share: the installed tree, an empty folder to work in, and a way to run commands.
cmake_minimum_required(VERSION 3.18)
set(prefix "${BUILD}/tests/package/moved prefix")
set(work ${BUILD}/tests/package/${NAME})
file(REMOVE_RECURSE ${work})
file(MAKE_DIRECTORY ${work})

# Runs a command in `work`. It must succeed, and what it printed is left in `output`.
function(run)
    execute_process(COMMAND ${ARGV} WORKING_DIRECTORY ${work} RESULT_VARIABLE status OUTPUT_VARIABLE output
                    ERROR_VARIABLE output)
    if(NOT status EQUAL 0)
        message(FATAL_ERROR "${ARGV}\n${status}\n${output}")
    endif()
    set(output "${output}" PARENT_SCOPE)
endfunction()

function(expect text pattern)
    if(NOT text MATCHES "${pattern}")
        message(FATAL_ERROR "expected '${pattern}' in:\n${text}")
    endif()
endfunction()

function(forbid text pattern)
    if(text MATCHES "${pattern}")
        message(FATAL_ERROR "did not expect '${CMAKE_MATCH_0}' in:\n${text}")
    endif()
endfunction()
