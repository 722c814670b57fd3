hookline_folder(USES outputs/comparison)
