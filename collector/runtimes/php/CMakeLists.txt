hookline_folder(USES runtimes)
hookline_embed(${folder} embedded_php_adapter php.toml)

hookline_guest_library(hookline_php php_probes.c)
hookline_embed(${folder} embedded_php_extension $<TARGET_FILE:hookline_php>)
add_dependencies(${folder} hookline_php)
