# The .deb holds a program that runs, the libraries under their sonames, and the dependencies that they load.
include(${CMAKE_CURRENT_LIST_DIR}/common.cmake)

run(${CMAKE_CPACK_COMMAND} --config ${BUILD}/CPackConfig.cmake -B ${work})
file(GLOB package ${work}/stet_*.deb)
run(dpkg-deb --field ${package} Depends)
foreach(dependency libc6 libg?omp libopenblas libsleef libjansson zlib1g libcsv libstb)
    expect("${output}" "${dependency}")
endforeach()

run(dpkg-deb --raw-extract ${package} root)
run(root/usr/bin/stet --version)
file(READ ${work}/root/DEBIAN/shlibs libraries)
expect("${libraries}" "libstet [0-9.]+ stet")
file(READ ${work}/root/usr/${LIBDIR}/pkgconfig/stet.pc flags)
forbid("${flags}" "rpath")
