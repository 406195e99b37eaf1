# Prints each loop of one basic block in ARM64 assembly as a line: its function, then its instructions.
/^"?qcc\..*:$/ { name = $1 }
/^\.LBB.*:$/ { label = $1; body = ""; next }
{ $1 = $1; body = body " " $0 ";" }
/^(b|b\.[a-z]+|cbn?z|tbn?z|ret)( |$)/ { if ($NF ":" == label) print name body; label = "" }
