# The libraries export every name that the headers declare and no other, and the runtime stands alone.
include(${CMAKE_CURRENT_LIST_DIR}/common.cmake)

# Lists the names that nm finds with these arguments.
function(list_names result)
    run(${NM} --portability ${ARGN})
    string(REGEX MATCHALL "[^ \n]+ [A-Za-z] " names "${output}")
    list(TRANSFORM names REPLACE " . $" "")
    set(${result} ${names} PARENT_SCOPE)
endfunction()

# Fails with the names that are in the first list alone.
function(expect_among names others complaint)
    list(REMOVE_ITEM names ${others})
    if(names)
        message(FATAL_ERROR "${complaint}: ${names}")
    endif()
endfunction()

# A public name is one that the parts define and the preprocessed headers mention, other than as a struct's tag.
file(GLOB_RECURSE headers ${prefix}/include/*.h)
list(TRANSFORM headers PREPEND -include OUTPUT_VARIABLE includes)
run(${CC} -E -P -I${prefix}/include ${includes} -x c /dev/null)
string(REGEX REPLACE "struct stet_[a-z0-9_]+" "" declarations "${output}")
string(REGEX MATCHALL "stet_[A-Za-z0-9_]+" mentioned "${declarations}")
list(REMOVE_DUPLICATES mentioned)
list_names(public --extern-only --defined-only ${PARTS})
set(internal ${public})
list(REMOVE_ITEM internal ${mentioned})
list(REMOVE_ITEM public ${internal})
expect("${public}" "stet_fit")
expect("${internal}" "stet_cpu_runs")

set(options_a --extern-only)
set(options_so --dynamic)
foreach(ending a so)
    list_names(all ${options_${ending}} --defined-only ${prefix}/${LIBDIR}/libstet.${ending})
    expect_among("${all}" "${public}" "libstet.${ending} exports names that no header declares")
    expect_among("${public}" "${all}" "libstet.${ending} lacks these; is STET_BEGIN_DECLARATIONS missing?")

    set(runtime ${prefix}/${LIBDIR}/libstet_runtime.${ending})
    list_names(names ${options_${ending}} --defined-only ${runtime})
    expect_among("${names}" "${public}" "libstet_runtime.${ending} exports names that no header declares")
    expect("${names}" "stet_int_run")
    forbid("${names}" "stet_backward")
    list_names(needed ${options_${ending}} --undefined-only ${runtime})
    expect("${needed}" "json_")
    forbid("${needed}" "stet_|blas|Sleef|protobuf|stbi_|csv_")
endforeach()

run(readelf --dynamic ${prefix}/${LIBDIR}/libstet_runtime.so)
expect("${output}" "libstet_runtime\\.so\\.[0-9]")
forbid("${output}" "blas|sleef")
