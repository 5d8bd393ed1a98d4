# The code is compiled once, into parts: static libraries that see each other's internal names. Users get two
# finished libraries made of those parts, each static and shared, in which only the public names are left.

# stet_library(NAME FOLDERS folder... LINKS library...) makes the part stet_NAME from the C files directly in the
# folders. In LINKS, stet::NAME is another part.
# Kernel files are compiled once for each instruction set: tensor/kernels/dispatch.h has the naming rule.
function(stet_library name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FOLDERS;LINKS")
    list(TRANSFORM arg_LINKS REPLACE "^stet::" stet_)
    list(TRANSFORM arg_FOLDERS APPEND /*.c OUTPUT_VARIABLE patterns)
    file(GLOB plain CONFIGURE_DEPENDS ${patterns})
    set(kernels ${plain})
    list(FILTER plain EXCLUDE REGEX "_vector\\.c$")
    list(FILTER kernels INCLUDE REGEX "_(vector|loops)\\.c$")
    set(private ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/tensor)

    set(target stet_${name})
    add_library(${target} STATIC ${plain})
    target_include_directories(${target} PRIVATE ${private} PUBLIC include)
    target_link_libraries(${target} PUBLIC ${arg_LINKS})
    set_target_properties(${target} PROPERTIES STET_HEADERS ${CMAKE_CURRENT_SOURCE_DIR}/include)
    set_property(GLOBAL APPEND PROPERTY STET_LIBRARIES ${target})
    if(NOT name MATCHES "^(stet|runtime)$") # those names belong to the finished libraries
        add_library(stet::${name} ALIAS ${target})
    endif()

    if(kernels)
        foreach(isa IN LISTS STET_KERNEL_BUILDS)
            add_library(${target}_${isa} OBJECT ${kernels})
            target_include_directories(${target}_${isa} PRIVATE ${private} include)
            target_link_libraries(${target}_${isa} PRIVATE ${arg_LINKS})
            target_compile_options(${target}_${isa} PRIVATE ${STET_FLAGS_${isa}} ${STET_KERNEL_FLAGS})
            target_compile_definitions(${target}_${isa} PRIVATE STET_ISA_SUFFIX=_${isa})
            target_sources(${target} PRIVATE $<TARGET_OBJECTS:${target}_${isa}>)
            set_property(GLOBAL APPEND PROPERTY STET_KERNELS_${isa} ${target}_${isa})
        endforeach()
    endif()
endfunction()

# Follows all that `library` links. Adds stet's own archives to `parts`, the folders of their public headers to
# `headers`, and linker flags for the system's libraries to `flags`.
function(stet_follow_links library)
    if(TARGET ${library})
        get_property(type TARGET ${library} PROPERTY TYPE)
        if(type STREQUAL "STATIC_LIBRARY")
            get_property(folder TARGET ${library} PROPERTY STET_HEADERS)
            list(APPEND headers ${folder})
            list(APPEND parts ${library})
        endif()
        get_property(links TARGET ${library} PROPERTY INTERFACE_LINK_LIBRARIES)
        list(FILTER links EXCLUDE REGEX "^::@") # CMake's notes of which folder added a link
        list(TRANSFORM links REPLACE "^(\\$<(LINK_ONLY|BUILD_INTERFACE):)+([^>]*)>+$" "\\3")
        foreach(link IN LISTS links)
            if(NOT link IN_LIST parts)
                stet_follow_links(${link})
            endif()
        endforeach()
    elseif(library MATCHES "^(/.*)/lib([^/]+)\\.(so|a)$" AND CMAKE_MATCH_1 IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
        list(APPEND flags -l${CMAKE_MATCH_2}) # such a folder may bear this compiler's version
    elseif(library MATCHES "^[-/]")
        list(APPEND flags ${library})
    elseif(NOT library MATCHES "^\\$<TARGET_OBJECTS:")
        list(APPEND flags -l${library})
    endif()
    foreach(result parts headers flags)
        list(REMOVE_DUPLICATES ${result})
        set(${result} ${${result}} PARENT_SCOPE)
    endforeach()
endfunction()

# Joins the parts into one object, whose internal names are then made local. So they cannot clash with a
# program's own names, or with its own copy of stb or of ONNX's messages.
function(stet_join_parts object)
    list(TRANSFORM ARGN REPLACE "^.+$" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
    if(APPLE) # its linker makes hidden names local by itself
        set(commands COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -Wl,-all_load ${archives} -o ${object})
    else()
        set(commands COMMAND ${CMAKE_LINKER} -r -d --whole-archive ${archives} -o ${object}
                     COMMAND ${CMAKE_OBJCOPY} --localize-hidden --wildcard --keep-global-symbol=stet_* ${object})
    endif()
    add_custom_command(OUTPUT ${object} ${commands} DEPENDS ${ARGN} VERBATIM)
endfunction()

# stet_finished_library(NAME FILE name [CONTAINS other]) makes stet::NAME_static and stet::NAME_shared from the
# part stet_NAME and all that it links. stet::NAME is the one that BUILD_SHARED_LIBS chooses.
function(stet_finished_library name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "FILE;CONTAINS" "")
    foreach(result parts headers flags)
        set(${result} "")
    endforeach()
    stet_follow_links(stet_${name})
    list(TRANSFORM headers REPLACE "^.+$" "$<BUILD_INTERFACE:\\0>")

    set(object ${PROJECT_BINARY_DIR}/${arg_FILE}.o)
    stet_join_parts(${object} ${parts})
    add_custom_target(stet_${name}_joined DEPENDS ${object}) # so that two libraries never make it at once

    foreach(kind static shared)
        set(target stet_${name}_${kind})
        string(TOUPPER ${kind} type)
        add_library(${target} ${type} ${object})
        add_library(stet::${name}_${kind} ALIAS ${target})
        add_dependencies(${target} stet_${name}_joined)
        set_target_properties(${target} PROPERTIES
            OUTPUT_NAME ${arg_FILE} EXPORT_NAME ${name}_${kind} LINKER_LANGUAGE C STET_SYSTEM_LIBRARIES "${flags}"
            VERSION ${PROJECT_VERSION} SOVERSION ${STET_SOVERSION}
            ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
        target_include_directories(${target} INTERFACE ${headers} $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
        target_link_libraries(${target} PRIVATE ${flags})
        # A program that names both libraries must get every function from the larger. These put that one first.
        if(arg_CONTAINS)
            target_link_libraries(${target} INTERFACE stet_${arg_CONTAINS}_${kind})
            set_property(TARGET ${target} PROPERTY INTERFACE_LINK_LIBRARIES_DIRECT_EXCLUDE stet_${arg_CONTAINS}_${kind})
        endif()
    endforeach()
    if(BUILD_SHARED_LIBS)
        add_library(stet::${name} ALIAS stet_${name}_shared)
    else()
        add_library(stet::${name} ALIAS stet_${name}_static)
    endif()
endfunction()
