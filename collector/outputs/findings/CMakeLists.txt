hookline_folder(USES model)
