# hookline_embed(target function files...) compiles files into a target, behind a function that returns
# EmbeddedFiles (collector/base/embedded.h). At build time this file runs as a script.
if(NOT CMAKE_SCRIPT_MODE_FILE)
  function(hookline_embed target function)
    set(output ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
    add_custom_command(
      OUTPUT ${output}
      COMMAND ${CMAKE_COMMAND} -DFUNCTION=${function} -DOUTPUT=${output} "-DFILES=${ARGN}"
              -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      DEPENDS ${ARGN} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
      VERBATIM)
    target_sources(${target} PRIVATE ${output})
    set_source_files_properties(${output} PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
  endfunction()
  return()
endif()

set(entries "")
foreach(path IN LISTS FILES)
  file(READ ${path} hex HEX)
  file(SIZE ${path} size)
  file(SHA256 ${path} digest)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  get_filename_component(name ${path} NAME)
  string(APPEND entries "      {\"${name}\", {\"${escaped}\", ${size}}, \"${digest}\"},\n")
endforeach()
set(body "  return {};")
if(FILES)
  set(body "  static constexpr EmbeddedFile files[] = {\n${entries}  };\n  return files;")
endif()
file(WRITE ${OUTPUT} "#include \"base/embedded.h\"

namespace hookline {
EmbeddedFiles ${FUNCTION}() {
${body}
}
}
")
