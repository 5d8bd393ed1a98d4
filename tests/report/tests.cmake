target_link_options(test_report_page PRIVATE -Wl,--wrap=calloc)
