hookline_folder(USES runtimes)
hookline_embed(${folder} embedded_ruby_adapter ruby.toml)
