hookline_folder(USES adapters kernel outputs/stream)
