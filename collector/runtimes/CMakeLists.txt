hookline_folder(USES launch outputs/metrics)
