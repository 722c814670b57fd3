hookline_folder(USES session outputs/otlp)
