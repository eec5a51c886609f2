# From clang's syntax tree of some headers: C statements that print what a compiled program relies on,
# for the declarations that match $names.
def ours: select(.name // "" | test($names));
def members: .inner[]? | select(.kind == "FieldDecl" or .kind == "IndirectFieldDecl") | select(.name);
def show($what; $value): "printf(\"\($what) %lld\\n\", (long long)(\($value)));";

.inner[] |
(select(.kind == "RecordDecl" and .completeDefinition) | ours | "struct \(.name)" as $type |
	show("size \(.name)"; "sizeof(\($type))"),
	(members | "\($type) \(.name)" as $member |
		show("offset \($member)"; "offsetof(\($type), \(.name))"),
		show("bytes \($member)"; "sizeof(((\($type) *)0)->\(.name))"),
		(select(.type) | "puts(\"type \($member) \(.type.qualType)\");"))),
(select(.kind == "EnumDecl") | ours | .inner[] | select(.kind == "EnumConstantDecl") |
	show("value \(.name)"; .name)),
(select(.kind == "FunctionDecl" or .kind == "TypedefDecl") | ours |
	"puts(\"type \(.name) \(.type.qualType)\");")
