/* Code and weights in flash. In RAM: variables, and the stack, which grows down from the end. */
ENTRY(reset)
SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
    .ARM.exidx : { *(.ARM.exidx*) } > FLASH
    .data : ALIGN(4) { data_start = .; *(.data*) . = ALIGN(4); data_end = .; } > RAM AT > FLASH
    .bss (NOLOAD) : { *(.bss*) *(COMMON) . = ALIGN(4); zeros_end = .; } > RAM
}
data_image = LOADADDR(.data);
stack_top = ORIGIN(RAM) + LENGTH(RAM);
systick = 0xE000E010;
ASSERT(stack_top - zeros_end >= 1536, "the arena leaves too little RAM for the stack")
