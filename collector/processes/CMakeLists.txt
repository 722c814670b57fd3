hookline_folder(USES adapters binary kernel)
