# cmake -DROOT=DIR -DOUTPUT=FILE.c -DFILES=a,b -P embed.cmake
# Writes those files under ROOT as the table api_sources; see embedded.h.
string(REPLACE "," ";" files "${FILES}")
set(arrays "")
set(rows "")
foreach(path ${files})
  string(MAKE_C_IDENTIFIER ${path} name)
  file(READ ${ROOT}/${path} digits HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}")
  string(APPEND arrays "static const unsigned char ${name}[] = {${bytes}0};\n")
  string(APPEND rows "    {\"${path}\", (const char *)${name}},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"tools/libqcc/embedded.h\"\n\n${arrays}\n"
                     "const api_source api_sources[] = {\n${rows}    {0},\n};\n")
