hookline_folder(USES sources)
