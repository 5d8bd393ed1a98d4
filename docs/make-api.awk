# Turns headers into Markdown: comments at the margin become prose, and declarations become code blocks.
# A comment covers the declarations that follow it, up to the next comment or blank line. A declaration with a
# comment at the end of its first line needs no other.

function add(text) { body = body text "\n" }

# Starts a block of "prose", "sample" (a comment's indented lines) or "code"; "" only ends the last one.
function enter(kind) {
    if (kind == block) return
    if (block == "sample" || block == "code") add("```")
    if (block != "") add("")
    if (kind == "sample") add("```")
    if (kind == "code") add("```c")
    block = kind
}

# Keeps Markdown from reading formulas as markup. `Quoted` names stay as they are.
function escaped(text,    count, parts, i, result) {
    count = split(text, parts, "`")
    for (i = 1; i <= count; i++) {
        if (i % 2) gsub(/[*<|[]/, "\\\\&", parts[i])
        result = result (i > 1 ? "`" : "") parts[i]
    }
    if (result ~ /^[-+#>]/) result = "\\" result
    return result
}

function end_header(    anchor, summary) {
    if (header == "") return
    enter("")
    anchor = header
    gsub(/[\/.]/, "", anchor)
    summary = match(opening, /[^.]\.( |$)/) ? substr(opening, 1, RSTART + 1) : opening
    contents = contents "| [" header "](#" anchor ") | " escaped(substr(summary, 2)) " |\n"
}

FNR == 1 {
    end_header()
    header = FILENAME
    sub(/.*\/include\//, "", header)
    add("## " header "\n")
    opening = ""
    guarded = depth = continued = 0
}

# The body of an inline function is left out.
in_function {
    in_function = $0 != "}"
    next
}

depth == 0 && /^\/\// {
    text = substr($0, 4)
    if (!guarded && text !~ /^ /) opening = opening " " text
    enter(text == "" ? "" : text ~ /^  / ? "sample" : "prose")
    if (text != "") add(block == "sample" ? text : escaped(text))
    covered = 1
    next
}

/^#ifndef / && !guarded {
    guarded = 1
    getline
    next
}

depth == 0 && !continued && (/^$/ || /^#(include|if|else|endif)/ || /^STET_(BEGIN|END)_DECLARATIONS/) {
    if (block != "code") enter("")
    if (/^$/ || /^STET_/) covered = 0
    next
}

{
    if (depth == 0 && !continued && !covered && $0 !~ /\/\//) {
        print FILENAME ":" FNR ": no comment: " $0 > "/dev/stderr"
        failed = 1
    }
    if (depth == 0 && !continued) is_function = /^static inline/
    code = $0
    sub(/ *\/\/.*/, "", code)
    if (is_function && code ~ /\{/) {
        in_function = code !~ /\}$/
        sub(/ *\{.*/, ";")
        code = ";"
    }
    depth += gsub(/\{/, "{", code) - gsub(/\}/, "}", code)
    is_macro = /^#/ || (continued && is_macro)
    continued = is_macro ? /\\$/ : code !~ /;$/
    if (is_macro) depth = 0
    enter("code")
    add($0)
}

END {
    end_header()
    print "# API reference\n"
    print "`docs/make-api` writes this page from the comments in the public headers. [architecture.md](architecture.md)"
    print "has the rules that all calls share: the context owns the memory, the first error sticks, and a failed call's"
    print "`NULL` is passed on. In a struct of options, zero means the default.\n"
    print "| header | holds |\n|---|---|\n" contents
    printf "%s", body
    exit failed
}
