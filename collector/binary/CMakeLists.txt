hookline_folder(USES base model)
