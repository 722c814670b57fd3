hookline_folder(USES outputs/metrics sources)
