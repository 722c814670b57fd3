# Other people's notices, read from the packages that their code came from.

function(read_debian_copyright package result)
  set(path /usr/share/doc/${package}/copyright)
  if(NOT EXISTS ${path})
    message(FATAL_ERROR "Cannot package without the notice in ${path}. Build on Debian, with "
                        "${package} installed, as scripts/package does.")
  endif()
  file(READ ${path} text)
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

# write_copyright(file [embedded Debian package...])
function(write_copyright path)
  file(READ ${CPACK_HOOKLINE_SOURCE_DIR}/bpf/LICENSE bpf_licence)
  file(READ ${CPACK_HOOKLINE_SOURCE_DIR}/LICENSE-MIT mit_licence)
  file(WRITE ${path} "hookline is copyright the hookline authors, under the Apache License, version 2.0.
On Debian its text is in /usr/share/common-licenses/Apache-2.0.

What is compiled into a user's program, which is the headers and the libraries, may be used under
that licence or under the following one, at your choice (SPDX: Apache-2.0 OR MIT).

${mit_licence}
The command holds programs from the source's bpf/ folder.
${bpf_licence}")
  foreach(package IN LISTS ARGN)
    file(APPEND ${path} "\n==== Code from ${package} is compiled in, under these terms ====\n\n")
    if(package STREQUAL libjs-chart.js)
      # The script holds a colour library too, whose author only its own banner names.
      file(READ ${CPACK_HOOKLINE_CHART_JS} script)
      string(REGEX MATCHALL "/\\*!\n( \\* [^\n]*\n)+ \\*/" banners "${script}")
      list(JOIN banners "\n" banners)
      file(APPEND ${path} "${banners}\n\n")
    endif()
    read_debian_copyright(${package} notice)
    file(APPEND ${path} "${notice}")
  endforeach()
endfunction()
