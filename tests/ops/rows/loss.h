#define LOSS .float32_result = true

ROW(cross_entropy, FLOAT_ONLY, stet_cross_entropy(x[0], x[1]), "F.cross_entropy(*x)",
    {DATA_IN(-4, 4, 7, 10), INDICES_IN(0, 9, 7)}, LOSS)
ROW(cross_entropy_of_large_logits, FLOAT_ONLY, stet_cross_entropy(x[0], x[1]), "F.cross_entropy(*x)",
    {DATA_IN(90, 110, 3, 37), INDICES_IN(0, 36, 3)}, LOSS)
ROW(cross_entropy_of_sequences, FLOAT_ONLY, stet_cross_entropy(x[0], x[1]),
    "F.cross_entropy(x[0].movedim(-1, 1), x[1])", {DATA(3, 5, 2), INDICES_IN(0, 1, 3, 5)}, LOSS)
ROW(cross_entropy_large, FLOAT_ONLY, stet_cross_entropy(x[0], x[1]), "F.cross_entropy(*x)",
    {DATA_IN(-4, 4, 401, 67), INDICES_IN(0, 66, 401)}, LOSS)
ROW(mse, FLOAT_ONLY, stet_mse(x[0], x[1]), "F.mse_loss(*x)", {DATA(5, 3, 7), DATA(5, 3, 7)}, LOSS)
ROW(mse_of_a_vector, FLOAT_ONLY, stet_mse(x[0], x[1]), "F.mse_loss(*x)", {DATA(19), DATA(19)}, LOSS)
ROW(mse_large, FLOAT_ONLY, stet_mse(x[0], x[1]), "F.mse_loss(*x)", {DATA(37, 701), DATA(37, 701)}, LOSS)
