# Writes the C file OUTPUT, which holds the text of each of the HEADERS. kernels.h declares the list.
set(source "#include \"export/c/kernels.h\"\n\nconst char *const stet_kernel_texts[] = {\n")
foreach(header IN LISTS HEADERS)
    file(READ ${header} text)
    string(REGEX REPLACE "([\\\\\"?])" "\\\\\\1" text "${text}")
    string(REGEX REPLACE "\r?\n" "\\\\n\"\n\"" text "${text}")
    string(APPEND source "(\"${text}\"),\n")
endforeach()
file(WRITE ${OUTPUT} "${source}NULL};\n")
