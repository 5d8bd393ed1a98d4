// The operands are the input, both weights, both biases and the initial state. The integer form rounds the
// state at every step, which neither the real op nor the textbook form does.
#define GRU_OF(in, hidden)                                                              \
    WEIGHT(3L * (hidden), in), WEIGHT(3L * (hidden), hidden), PARAMETER(3L * (hidden)), \
        PARAMETER(3L * (hidden))
#define RECURRENT .rounds_inside = true, .recurrent = true
#define OVER_TIME 2

ROW(gru, OVER_TIME, GRU(0), "gru(*x)", {DATA(3, 6, 5), GRU_OF(5, 19)}, RECURRENT)
ROW(gru_reset_before, OVER_TIME, GRU(.reset_before = true), "gru_reset_before(*x)",
    {DATA(3, 6, 5), GRU_OF(5, 19)}, RECURRENT)
ROW(gru_reverse, OVER_TIME, GRU(.reverse = true), "gru(x[0].flip(1), *x[1:]).flip(1)",
    {DATA(2, 5, 1), GRU_OF(1, 7)}, RECURRENT)
ROW(gru_last_step, OVER_TIME, GRU(.last_step = true), "gru(*x)[:, -1]", {DATA(5, 7, 3), GRU_OF(3, 67)},
    RECURRENT)
ROW(gru_without_biases, OVER_TIME, GRU(0), "gru(*x)", {DATA(3, 4, 9), WEIGHT(48, 9), WEIGHT(48, 16)},
    RECURRENT)
ROW(gru_one_step_from_a_state, OVER_TIME, GRU(0), "gru(*x)",
    {DATA(4, 1, 6), GRU_OF(6, 11), DATA_IN(-1, 1, 4, 11)}, RECURRENT)
ROW(gru_from_a_learned_state, OVER_TIME, GRU(0), "gru(*x)",
    {DATA(4, 5, 6), GRU_OF(6, 11), CONSTANT_IN(-1, 1, 11)}, RECURRENT)
ROW(gru_with_every_option, OVER_TIME, GRU(true, true, true), "gru_reset_before(x[0].flip(1), *x[1:])[:, -1]",
    {DATA(5, 4, 66), GRU_OF(66, 9), DATA_IN(-1, 1, 5, 9)}, RECURRENT)
ROW(gru_large, OVER_TIME, GRU(0), "gru(*x)", {DATA(67, 7, 9), GRU_OF(9, 33)}, RECURRENT)
