hookline_folder(USES processes)
