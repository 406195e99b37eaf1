# Writes qcc.1, with the options that the command QCC lists in its help.
execute_process(COMMAND ${QCC} --help OUTPUT_VARIABLE OPTIONS COMMAND_ERROR_IS_FATAL ANY)

string(FIND "${OPTIONS}" "\n\n  -" start)
string(SUBSTRING "${OPTIONS}" ${start} -1 OPTIONS)
string(REGEX REPLACE "\nExit status:.*" "" OPTIONS "${OPTIONS}")
string(REPLACE "\\" "\\e" OPTIONS "${OPTIONS}")
string(REGEX REPLACE "\n\n([^ ])" "\n.PP\n\\1" OPTIONS "${OPTIONS}")
# "\&" keeps roff from taking a line that starts with a dot or a quote for a request.
set(spelling "--[^ \n]+|-. [A-Z]+|-[^ ,\n]+(, -[^ ,\n]+)*")
string(REGEX REPLACE "\n  (${spelling}) *" "\n.TP\n.B \\1\n\\\\&" OPTIONS "${OPTIONS}")
string(REGEX REPLACE "\n +" "\n\\\\&" OPTIONS "${OPTIONS}")
string(REPLACE "-" "\\-" OPTIONS "${OPTIONS}")
string(STRIP "${OPTIONS}" OPTIONS)

configure_file(${CMAKE_CURRENT_LIST_DIR}/qcc.1.in qcc.1 @ONLY)
file(TOUCH qcc.1)
