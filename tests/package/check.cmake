# cmake -DWAY=... -DSTET_SOURCE=... -DSTET_BUILD=... -DLIBDIR=... -DCC=... -P check.cmake
# Builds the examples outside stet's own build, and checks that they start and reach the library.
set(work ${STET_BUILD}/tests/package/${WAY})
file(REMOVE_RECURSE ${work})
file(MAKE_DIRECTORY ${work}/examples)

function(run)
    execute_process(COMMAND ${ARGV} RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
    if(status)
        message(FATAL_ERROR "${ARGV}\n${output}")
    endif()
    set(output "${output}" PARENT_SCOPE)
endfunction()

function(expect_to_start example)
    execute_process(COMMAND ${work}/examples/example_${example} no-such-file ERROR_VARIABLE error)
    if(NOT error MATCHES "no-such-file.*No such file")
        message(FATAL_ERROR "${example} printed: ${error}")
    endif()
endfunction()

function(compile_with_pkg_config example module)
    run(${CMAKE_COMMAND} -E env "PKG_CONFIG_PATH=${work}/prefix/${LIBDIR}/pkgconfig:$ENV{PKG_CONFIG_PATH}"
        pkg-config --cflags --libs ${module})
    if(module STREQUAL "stet-runtime" AND output MATCHES "openblas|sleef|autograd")
        message(FATAL_ERROR "the runtime must stand alone, but it needs ${output}")
    endif()
    separate_arguments(flags UNIX_COMMAND "${output}")
    run(${CC} ${STET_SOURCE}/examples/${example}.c -o ${work}/examples/example_${example} ${flags})
endfunction()

set(configure ${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR} -B ${work} -DWAY=${WAY} -DSTET_SOURCE=${STET_SOURCE}
              -DCMAKE_C_COMPILER=${CC})
if(WAY MATCHES "find_package|pkg-config")
    run(${CMAKE_COMMAND} --install ${STET_BUILD} --prefix ${work}/prefix)
    run(${work}/prefix/bin/stet --version)
    if(WAY STREQUAL "pkg-config")
        compile_with_pkg_config(train_and_quantize stet)
        compile_with_pkg_config(run_int8 stet-runtime)
    else()
        run(${configure} -DCMAKE_PREFIX_PATH=${work}/prefix)
        run(${CMAKE_COMMAND} --build ${work})
    endif()
    expect_to_start(train_and_quantize)
    expect_to_start(run_int8)
else()
    # Configuring resolves both targets. Building all of stet again would be slow, so only the runtime is built,
    # and only once: FetchContent ends in add_subdirectory.
    run(${configure})
    if(WAY STREQUAL "FetchContent")
        run(${CMAKE_COMMAND} --build ${work} --target example_run_int8 --parallel 2)
        expect_to_start(run_int8)
    endif()
endif()
