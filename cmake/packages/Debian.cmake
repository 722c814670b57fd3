# Finishes each Debian package's staged files.
include(${CMAKE_CURRENT_LIST_DIR}/Copyright.cmake)

foreach(package IN LISTS CPACK_HOOKLINE_PACKAGES)
  set(stage ${CPACK_TEMPORARY_DIRECTORY}/${package})
  write_copyright(${stage}/usr/share/doc/${package}/copyright ${CPACK_HOOKLINE_${package}_EMBEDS})
  file(GLOB manuals ${stage}/usr/share/man/man1/*)
  if(manuals)
    execute_process(COMMAND gzip -9n ${manuals} COMMAND_ERROR_IS_FATAL ANY)
  endif()
  # The builder's umask must not decide who can read an installed file.
  execute_process(COMMAND chmod -R u=rwX,go=rX ${stage} COMMAND_ERROR_IS_FATAL ANY)
endforeach()
