// SPDX-License-Identifier: BSD-2-Clause
/*
 * The shape of an SQL statement. Where a string's end depends on a server's settings, or is not
 * there, the shape stops: what follows might be the inside of one.
 */
#include <string.h>
#include <strings.h>

#include "base/shape.h"
#include "base/util.h"

enum kind {
	END,
	UNSURE, /* nothing more can be told from a value */
	WORD,
	QUOTED_NAME,
	VALUE, /* a literal or a parameter */
	SIGN,
};

struct token {
	enum kind kind;
	const char *text;
	size_t size;
	bool follows_space;
};

struct lexer {
	const char *pos, *end;
	bool is_cut;
	enum sql_dialect dialect;
};

struct shaper {
	struct lexer in;
	char *out;
	size_t used, room;
	bool is_full, folds_columns;
	unsigned int nr_values;
	struct token verb, last;
};

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static bool starts_word(char c)
{
	return (unsigned char)((c | 0x20) - 'a') < 26 || c == '_' || (c & 0x80);
}

/* This and its callers are inlined, so that a constant @set becomes a few comparisons. */
static __always_inline bool is_one_of(char c, const char *set)
{
	bool found = false;

#pragma GCC unroll 8
	for (size_t i = 0; i < strlen(set); i++)
		found |= c == set[i];
	return found;
}

/* Gives NUL past the end. */
static char peek(const struct lexer *in, size_t ahead)
{
	return ahead < (size_t)(in->end - in->pos) ? in->pos[ahead] : '\0';
}

static bool is_at(const struct lexer *in, const char *pair)
{
	return peek(in, 0) == pair[0] && peek(in, 1) == pair[1];
}

static __always_inline void skip_word(struct lexer *in, const char *also)
{
	const char *pos = in->pos;

	while (pos < in->end && (starts_word(*pos) || is_digit(*pos) || is_one_of(*pos, also)))
		pos++;
	in->pos = pos;
}

/* PostgreSQL's nest. MySQL's do not, and it runs those that start with "!", strings and all. */
static bool skip_block_comment(struct lexer *in)
{
	bool is_code = peek(in, 2) == '!' || (peek(in, 2) == 'M' && peek(in, 3) == '!');
	size_t depth = 1;

	in->pos += 2;
	while (depth && in->pos < in->end) {
		if (is_at(in, "*/")) {
			depth--;
			in->pos++;
		} else if (is_at(in, "/*") && in->dialect != SQL_MYSQL) {
			depth++;
			in->pos++;
		} else if (is_code && is_one_of(*in->pos, "'\"")) {
			return false;
		}
		in->pos++;
	}
	return !depth;
}

static void skip_line(struct lexer *in)
{
	while (in->pos < in->end && *in->pos != '\n' &&
	       (*in->pos != '\r' || in->dialect != SQL_POSTGRESQL))
		in->pos++;
}

static bool skip_space(struct lexer *in)
{
	while (in->pos < in->end) {
		if ((unsigned char)*in->pos <= ' ')
			in->pos++;
		else if (!is_one_of(*in->pos, "/-#"))
			return true;
		else if (is_at(in, "/*")) {
			if (!skip_block_comment(in))
				return false;
		} else if (is_at(in, "--") ? (unsigned char)peek(in, 2) <= ' ' ||
						     in->dialect == SQL_POSTGRESQL
					   : *in->pos == '#' && in->dialect == SQL_MYSQL)
			skip_line(in);
		else
			return true;
	}
	return true;
}

/* Whether a backslash escapes a quote depends on settings and on the character set. */
static bool skip_quoted(struct lexer *in)
{
	char quote = *in->pos;

	do {
		const char *close = memchr(in->pos + 1, quote, (size_t)(in->end - in->pos - 1));

		if (!close || close[-1] == '\\')
			return false;
		in->pos = close + 1;
	} while (peek(in, 0) == quote);
	return true;
}

/* A value in the wrong quotes is a value still, so only a plain name is shown. */
static enum kind lex_quoted_name(struct lexer *in)
{
	struct lexer name = { .pos = in->pos + 1, .end = in->end };

	if (!skip_quoted(in))
		return UNSURE;
	if (!starts_word(*name.pos))
		return VALUE;
	skip_word(&name, "$");
	return name.pos == in->pos - 1 ? QUOTED_NAME : VALUE;
}

/* A parameter, or a string between two of $$ or of $tag$. */
static enum kind lex_dollar(struct lexer *in)
{
	const char *tag = in->pos++, *close;
	size_t size;

	if (is_digit(peek(in, 0))) {
		skip_word(in, "");
		return VALUE;
	}
	skip_word(in, "");
	if (peek(in, 0) != '$')
		return WORD;
	size = (size_t)(++in->pos - tag);
	close = memmem(in->pos, (size_t)(in->end - in->pos), tag, size);
	if (!close || in->dialect == SQL_MYSQL)
		return UNSURE;
	in->pos = close + size;
	return VALUE;
}

static enum kind lex_number(struct lexer *in)
{
	skip_word(in, ".");
	if ((in->pos[-1] | 0x20) == 'e' && is_one_of(peek(in, 0), "+-") && is_digit(peek(in, 1))) {
		in->pos++;
		skip_word(in, "");
	}
	return VALUE;
}

static enum kind lex_kind(struct lexer *in)
{
	bool is_postgresql = in->dialect == SQL_POSTGRESQL;
	char c = *in->pos;

	/* As in E'a' and x'61'. */
	if (peek(in, 1) == '\'' && is_one_of(c, "bBeEnNxX"))
		c = *++in->pos;
	if (c == '\'' || (c == '"' && !is_postgresql))
		return skip_quoted(in) ? VALUE : UNSURE;
	if (c == (is_postgresql ? '"' : '`'))
		return lex_quoted_name(in);
	if (c == '$')
		return lex_dollar(in);
	if (is_digit(c) || (c == '.' && is_digit(peek(in, 1))))
		return lex_number(in);
	if (starts_word(c)) {
		skip_word(in, "$");
		return WORD;
	}
	in->pos++;
	return c == '?' && !is_postgresql ? VALUE : SIGN;
}

static struct token lex(struct lexer *in)
{
	const char *start = in->pos;
	struct token token = { .kind = UNSURE };

	if (!skip_space(in))
		return token;
	token.text = in->pos;
	token.follows_space = in->pos != start;
	token.kind = in->pos < in->end ? lex_kind(in) : END;
	token.size = (size_t)(in->pos - token.text);
	if (in->is_cut && in->pos == in->end)
		token.kind = UNSURE;
	return token;
}

static __always_inline bool is_word(const struct token *token, const char *word)
{
	return token->kind == WORD && token->size == strlen(word) &&
	       (*token->text | 0x20) == *word && !strncasecmp(token->text, word, token->size);
}

static __always_inline bool is_sign(const struct token *token, const char *signs)
{
	return token->kind == SIGN && is_one_of(*token->text, signs);
}

static inline void put(struct shaper *shaper, bool after_space, const char *text, size_t size)
{
	after_space &= shaper->used > 0;
	shaper->is_full |= shaper->used + after_space + size > shaper->room;
	if (shaper->is_full)
		return;
	if (after_space)
		shaper->out[shaper->used++] = ' ';
	memcpy(shaper->out + shaper->used, text, size);
	shaper->used += size;
}

/* Parameters are numbered anew, so that their numbers do not give away a folded list's length. */
static void put_value(struct shaper *shaper, bool after_space)
{
	bool is_numbered = shaper->in.dialect == SQL_POSTGRESQL;
	char text[16], *end = text + sizeof(text), *start = end;

	for (unsigned int number = is_numbered ? ++shaper->nr_values : 0; number; number /= 10)
		*--start = (char)('0' + number % 10);
	*--start = is_numbered ? '$' : '?';
	put(shaper, after_space, start, (size_t)(end - start));
}

/* Passes over what a bracket has opened, or else up to a FROM. Returns the token that ends it. */
static struct token skip_nested(struct lexer *in, size_t depth)
{
	bool is_list = depth;

	for (;;) {
		struct token token = lex(in);

		if (token.kind <= UNSURE || (!depth && is_word(&token, "from")))
			return token;
		depth += is_sign(&token, "([");
		if (is_sign(&token, ")]") && (!depth-- || (is_list && !depth)))
			return token;
	}
}

static bool opens_list(const struct shaper *shaper, const struct token *token)
{
	const struct token *last = &shaper->last;
	struct lexer ahead;
	struct token first;

	if (is_sign(token, "["))
		return is_word(last, "array");
	if (!is_sign(token, "(") ||
	    !(is_word(last, "in") || is_word(last, "values") || is_word(last, "value")))
		return false;
	ahead = shaper->in;
	first = lex(&ahead);
	return !is_word(&first, "select") && !is_word(&first, "with");
}

/* With the rows that follow it. Returns whether the end was found. */
static bool fold_list(struct shaper *shaper, struct token *token)
{
	bool has_rows = !is_word(&shaper->last, "in") && *token->text == '(';
	struct lexer ahead;
	struct token next;

	put(shaper, token->follows_space, *token->text == '(' ? "(...)" : "[...]", 5);
	for (;;) {
		*token = skip_nested(&shaper->in, 1);
		if (token->kind != SIGN)
			return false;
		ahead = shaper->in;
		next = lex(&ahead);
		if (!has_rows || !is_sign(&next, ","))
			return true;
		next = lex(&ahead);
		if (!is_sign(&next, "("))
			return true;
		shaper->in = ahead;
	}
}

/* What a long statement reads from says more than its columns do. */
static void fold_columns(struct shaper *shaper)
{
	struct lexer ahead = shaper->in;
	struct token end = skip_nested(&ahead, 0);

	if (end.kind != WORD)
		return;
	put(shaper, true, "... ", 4);
	shaper->in.pos = end.text;
}

/* PostgreSQL sets one thing at a time, so there a comma goes on with its value. */
static bool is_set_to(const struct shaper *shaper)
{
	const struct token *last = &shaper->last;

	return is_word(&shaper->verb, "set") &&
	       (is_sign(last, "=") || is_word(last, "to") ||
		(is_sign(last, ",") && shaper->in.dialect == SQL_POSTGRESQL && shaper->nr_values));
}

/* Drivers number these, and each would be an op of its own. */
static bool is_made_up_name(const struct token *last, const struct token *token)
{
	return is_word(last, "savepoint") || (is_word(last, "deallocate") &&
					      !is_word(token, "all") && !is_word(token, "prepare"));
}

/* Some values need no quotes. */
static bool is_value(struct shaper *shaper, const struct token *token)
{
	const struct token *last = &shaper->last;
	bool is_bare = token->kind == WORD || token->kind == QUOTED_NAME;

	if (is_sign(token, "+-") && is_digit(peek(&shaper->in, 0)) && last->kind == SIGN &&
	    !is_sign(last, ")]"))
		return lex_number(&shaper->in);
	if (is_bare && (is_set_to(shaper) || is_made_up_name(last, token)))
		return true;
	return token->kind == VALUE || is_word(token, "true") || is_word(token, "false");
}

static bool precedes_password(const struct shaper *shaper, const struct token *token)
{
	const struct token *verb = &shaper->verb;

	return (is_word(token, "password") || is_word(token, "identified")) &&
	       (is_word(verb, "create") || is_word(verb, "alter") || is_word(verb, "grant") ||
		is_word(verb, "set"));
}

static bool is_last_semicolon(const struct shaper *shaper, const struct token *token)
{
	struct lexer ahead = shaper->in;

	return is_sign(token, ";") && lex(&ahead).kind == END;
}

/* Returns whether the shape is whole. */
static bool shape_tokens(struct shaper *shaper)
{
	while (!shaper->is_full) {
		struct token token = lex(&shaper->in);

		if (token.kind <= UNSURE || is_last_semicolon(shaper, &token))
			return token.kind != UNSURE;
		if (shaper->last.kind == END || is_sign(&shaper->last, ";"))
			shaper->verb = token;
		if (opens_list(shaper, &token)) {
			if (!fold_list(shaper, &token))
				return false;
		} else if (is_value(shaper, &token)) {
			put_value(shaper, token.follows_space);
			token.kind = VALUE;
		} else {
			put(shaper, token.follows_space, token.text, token.size);
		}
		if (precedes_password(shaper, &token))
			return false;
		if (shaper->folds_columns && is_word(&token, "select"))
			fold_columns(shaper);
		shaper->last = token;
	}
	return false;
}

size_t shape_sql(char *out, size_t capacity, const char *text, size_t size, bool is_cut,
		 enum sql_dialect dialect)
{
	const struct shaper start = {
		.in = { text, text + size, is_cut, dialect },
		.out = out,
		.room = capacity - strlen(SHAPE_ELLIPSIS),
	};
	struct shaper shaper = start;
	bool is_whole = shape_tokens(&shaper);

	if (shaper.is_full) {
		shaper = start;
		shaper.folds_columns = true;
		is_whole = shape_tokens(&shaper);
	}
	if (is_whole)
		return shaper.used;
	memcpy(out + shaper.used, SHAPE_ELLIPSIS, capacity - shaper.room);
	return shaper.used + capacity - shaper.room;
}

bool looks_like_sql(const char *text, size_t size)
{
	static const char *const verbs[] = {
		"alter",    "analyze",	"begin",     "call",   "commit",  "copy",    "create",
		"declare",  "delete",	"discard",   "drop",   "execute", "explain", "fetch",
		"grant",    "insert",	"listen",    "load",   "lock",	  "merge",   "prepare",
		"replace",  "rollback", "savepoint", "select", "set",	  "show",    "start",
		"truncate", "update",	"vacuum",    "with",
	};
	struct lexer in = { text, text + size, false, SQL_POSTGRESQL };
	struct token token;

	do {
		token = lex(&in);
	} while (is_sign(&token, "("));
	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++) {
		if (is_word(&token, verbs[i]))
			return true;
	}
	return false;
}
