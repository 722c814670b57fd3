# The manual page and the completion scripts, which the built command prints into share/.
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  message(STATUS "No manual page or completion scripts: the command prints them, and cannot run "
                 "here without CMAKE_CROSSCOMPILING_EMULATOR")
  return()
endif()

set(HOOKLINE_ZSH_COMPLETION_DIR ${CMAKE_INSTALL_DATADIR}/zsh/site-functions
    CACHE STRING "Where zsh's completion is installed; under /usr, Debian has share/zsh/vendor-completions")

set(share ${PROJECT_BINARY_DIR}/share)
add_custom_command(
  OUTPUT ${share}/hookline.1 ${share}/hookline.bash ${share}/_hookline
  COMMAND ${CMAKE_COMMAND} -E make_directory ${share}
  COMMAND hookline_command help --manual > ${share}/hookline.1
  COMMAND hookline_command completion bash > ${share}/hookline.bash
  COMMAND hookline_command completion zsh > ${share}/_hookline
  DEPENDS hookline_command
  COMMENT "Writing the manual page and the completion scripts"
  VERBATIM)
add_custom_target(hookline_usage ALL DEPENDS ${share}/hookline.1)
