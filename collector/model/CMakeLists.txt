hookline_folder(USES base)
