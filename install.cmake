# What `cmake --install` puts in place: the program, libraries, headers, manual, CMake package and pkg-config
# files. Nothing names the prefix, so an installed tree can be moved. `cpack` makes a .deb of the same files.
include(CMakePackageConfigHelpers)

# Once installed, stet::stet and stet::runtime are the shared libraries, which need no other package's headers.
set_target_properties(stet_stet_shared PROPERTIES EXPORT_NAME stet)
set_target_properties(stet_runtime_shared PROPERTIES EXPORT_NAME runtime)
# Dependencies that were found outside the system's folders are loaded from there.
set_target_properties(stet stet_stet_shared stet_runtime_shared PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS stet)
install(TARGETS stet_stet_shared stet_runtime_shared stet_stet_static stet_runtime_static EXPORT stet-targets)
install(DIRECTORY tensor/include/ autograd/include/ nn/include/ quant/include/ train/include/ TYPE INCLUDE)
install(DIRECTORY docs/ TYPE DOC)

set(package ${PROJECT_BINARY_DIR}/package)
write_basic_package_version_file(${package}/stet-config-version.cmake COMPATIBILITY SameMajorVersion)
file(CONFIGURE OUTPUT ${package}/stet-config.cmake @ONLY CONTENT [[
if(NOT TARGET stet::stet)
    # Found through the link /lib, the package would look for its headers in /include.
    get_filename_component(stet_targets ${CMAKE_CURRENT_LIST_DIR}/stet-targets.cmake REALPATH)
    include(${stet_targets})
    add_library(stet::stet_shared ALIAS stet::stet)
    add_library(stet::runtime_shared ALIAS stet::runtime)
endif()
]])
install(EXPORT stet-targets NAMESPACE stet:: DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/stet)
install(FILES ${package}/stet-config.cmake ${package}/stet-config-version.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/stet)

# Outside /usr the loader may not find the libraries, so programs are told where they are. The prefix is known
# only when installing.
function(stet_pkg_config name target requires)
    get_target_property(file ${target} OUTPUT_NAME)
    get_target_property(flags ${target} STET_SYSTEM_LIBRARIES)
    list(JOIN flags " " flags)
    file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
    foreach(place system elsewhere)
        file(CONFIGURE OUTPUT ${package}/${place}/${name}.pc @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${pcfiledir}/@headers@

Name: @name@
Description: @PROJECT_DESCRIPTION@
Version: @PROJECT_VERSION@
Requires: @requires@
Cflags: -I${includedir}
Libs: -L${libdir} @run_path@-l@file@ -lm
Libs.private: @flags@
]])
        set(run_path "-Wl,-rpath,\${libdir} ")
    endforeach()
    install(FILES ${package}/\${stet_place}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

install(CODE [[
    set(stet_place elsewhere)
    if(CMAKE_INSTALL_PREFIX MATCHES "(^|/_CPack_Packages/.*)/usr$")
        set(stet_place system)
    endif()
]])
stet_pkg_config(stet-runtime stet_runtime_static "")
stet_pkg_config(stet stet_stet_static stet-runtime)

if(STET_TOP_LEVEL)
    set(CPACK_GENERATOR DEB)
    set(CPACK_STRIP_FILES ON)
    set(CPACK_PACKAGE_CONTACT "The stet project")
    set(CPACK_PACKAGE_DESCRIPTION [[
Trains small neural networks, quantizes them to 8 bits or fewer, and exports them as C or ONNX.
This package has the program, the libraries and their headers.]])
    set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
    set(CPACK_DEBIAN_PACKAGE_SECTION science)
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON) # Depends comes from what the program and libraries really load
    set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
    set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
    set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gnuplot-nox | gnuplot, dataset-fashion-mnist")
    include(CPack)
endif()
