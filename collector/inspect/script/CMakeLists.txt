hookline_folder(USES inspect)
