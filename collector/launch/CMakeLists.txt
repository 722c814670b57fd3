hookline_folder(USES adapters launch/audit)
hookline_embed(${folder} embedded_audit_library $<TARGET_FILE:hookline_audit>)
add_dependencies(${folder} hookline_audit)
