hookline_folder(USES outputs/text)
