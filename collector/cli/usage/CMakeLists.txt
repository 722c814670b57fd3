hookline_folder(USES base)
hookline_embed(${folder} embedded_completion hookline.bash hookline.zsh)
