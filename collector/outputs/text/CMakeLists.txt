hookline_folder(USES outputs/findings)
