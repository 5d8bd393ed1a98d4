# What `cmake --install` puts in place: the program, libraries and headers, a CMake package and pkg-config files.
# Nothing names the prefix, so an installed tree can be moved.
include(CMakePackageConfigHelpers)

get_property(libraries GLOBAL PROPERTY STET_LIBRARIES)
install(TARGETS stet)
install(TARGETS ${libraries} EXPORT stet-targets)
install(DIRECTORY tensor/include/ autograd/include/ nn/include/ quant/include/ train/include/ TYPE INCLUDE)

set(package ${PROJECT_BINARY_DIR}/package)
write_basic_package_version_file(${package}/stet-config-version.cmake COMPATIBILITY SameMajorVersion)
file(WRITE ${package}/stet-config.cmake [[
# Gives stet::stet and stet::runtime. With `COMPONENTS runtime`, OpenBLAS and SLEEF need not be installed.
include(CMakeFindDependencyMacro)
find_dependency(OpenMP COMPONENTS C)
find_dependency(PkgConfig)
set(stet_modules jansson zlib)
if(NOT "${stet_FIND_COMPONENTS}" STREQUAL "runtime")
    list(APPEND stet_modules openblas sleef)
endif()
foreach(stet_module IN LISTS stet_modules)
    string(TOUPPER STET_${stet_module} stet_prefix)
    pkg_check_modules(${stet_prefix} QUIET IMPORTED_TARGET ${stet_module})
    if(NOT ${stet_prefix}_FOUND)
        set(stet_FOUND FALSE)
        set(stet_NOT_FOUND_MESSAGE "stet needs ${stet_module}, which pkg-config did not find")
        return()
    endif()
endforeach()
include(${CMAKE_CURRENT_LIST_DIR}/stet-targets.cmake)
]])
install(EXPORT stet-targets NAMESPACE stet:: DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/stet)
install(FILES ${package}/stet-config.cmake ${package}/stet-config-version.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/stet)

function(stet_pkg_config name requires libs)
    file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
    file(CONFIGURE OUTPUT ${package}/${name}.pc @ONLY CONTENT [[
Name: @name@
Description: @PROJECT_DESCRIPTION@
Version: @PROJECT_VERSION@
Requires: @requires@
Cflags: -I${pcfiledir}/@headers@
Libs: -L${pcfiledir}/.. @libs@
]])
    install(FILES ${package}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

stet_pkg_config(stet-runtime "jansson zlib" "-lstet_runtime -lstet_base ${OpenMP_C_FLAGS} -lm")
stet_pkg_config(stet "stet-runtime openblas sleef" "-lstet -lstet_quant -lstet_nn -lstet_autograd -lstet_tensor")
