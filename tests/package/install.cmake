# Installs stet and then moves it, so that the other tests show that nothing names the prefix.
include(${CMAKE_CURRENT_LIST_DIR}/common.cmake)

file(REMOVE_RECURSE ${prefix})
run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${work}/prefix)
file(RENAME ${work}/prefix ${prefix})
run(${prefix}/bin/stet --version)
expect("${output}" "^stet [0-9]")
