hookline_folder(USES sources launch)
