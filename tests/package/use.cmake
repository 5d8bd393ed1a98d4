# Builds the programs in consumer/ outside stet's build, in the way that NAME gives, and runs them.
include(${CMAKE_CURRENT_LIST_DIR}/common.cmake)
set(consumer ${CMAKE_CURRENT_LIST_DIR}/consumer)

function(build_with_cmake)
    run(${CMAKE_COMMAND} -S ${consumer} -B . -DCMAKE_C_COMPILER=${CC} ${ARGN})
    run(${CMAKE_COMMAND} --build . --parallel 2)
    run(./from_cpp)
endfunction()

function(build_with_pkg_config program module)
    set(ENV{PKG_CONFIG_PATH} ${prefix}/${LIBDIR}/pkgconfig)
    run(pkg-config --cflags --libs ${module})
    separate_arguments(flags UNIX_COMMAND "${output}")
    run(${CC} ${consumer}/${program}.c -o ${program} ${flags})
    file(CREATE_LINK ${program} ${work}/${program}_shared SYMBOLIC)

    run(pkg-config --cflags --libs --static ${module})
    if(module STREQUAL "stet-runtime")
        forbid("${output}" "blas|sleef")
    endif()
    string(REGEX REPLACE "-l(stet[a-z_]*)" "-l:lib\\1.a" output "${output}")
    separate_arguments(flags UNIX_COMMAND "${output}")
    run(${CC} ${consumer}/${program}.c -o ${program}_static ${flags})
endfunction()

# A repository of the sources as they stand, committed or not.
function(make_repository folder)
    foreach(entry CMakeLists.txt libraries.cmake install.cmake tensor autograd nn quant train)
        file(COPY ${SOURCE}/${entry} DESTINATION ${folder})
    endforeach()
    set(git git -C ${folder} -c user.name=test -c user.email=test@example.org -c commit.gpgsign=false)
    run(${git} init --initial-branch=main)
    run(${git} add .)
    run(${git} commit --no-verify --message=Sources)
endfunction()

if(NAME STREQUAL "find_package")
    # The package is found through a link, as it is on Debian when /bin comes first on the PATH.
    string(REGEX MATCH "^[^/]+" lib ${LIBDIR})
    file(MAKE_DIRECTORY ${work}/root)
    file(CREATE_LINK ${prefix}/${lib} ${work}/root/${lib} SYMBOLIC)
    build_with_cmake(-DCMAKE_PREFIX_PATH=${work}/root)
elseif(NAME STREQUAL "pkg-config")
    build_with_pkg_config(convert stet)
    build_with_pkg_config(run stet-runtime)
else()
    # This builds stet again, so it is the quick, smallest form: unoptimised, scalar, and without ONNX. The
    # parent asks for flags that stet must keep out of its own code.
    make_repository(${work}/repository)
    build_with_cmake(-DSTET_URL=file://${work}/repository -DSTET_ISAS= -DSTET_ONNX=OFF -DSTET_WERROR=ON
                     -DCMAKE_C_FLAGS=-ffast-math -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON)
    execute_process(COMMAND ./convert model model.onnx WORKING_DIRECTORY ${work} ERROR_VARIABLE error)
    expect("${error}" "has no ONNX")
endif()

run(./convert model)
set(expected "${output}")
expect("${expected}" "^codes [0-9 ]+\n$")
foreach(program convert_static convert_shared run run_static run_shared)
    run(./${program} model)
    expect("${output}" "^${expected}$")
endforeach()
