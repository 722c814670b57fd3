hookline_folder(USES launch processes)
