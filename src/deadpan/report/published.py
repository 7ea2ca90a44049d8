"""Figures as published, in %: Sarcasm-R1 (Yang et al., 2025) and RedSD (Hong et al., 2025). None is ours."""

# Accuracy and macro-F1 on each dataset of Table 2, in its order.
R1_TABLE_2: dict[str, list[float | None]] = {
    "RoBERTa": [72.2, 72.4, 66.7, 66.7, 76.6, 76.7, 78.6, 56.8, 70.2, 69.1],
    "DC-Net": [80.2, 78.6, 72.9, 72.4, 78.0, 77.9, 78.8, 58.7, 70.8, 69.6],
    "SD-APRR": [82.6, 82.3, None, None, 78.8, 78.8, 80.3, 61.2, 72.2, 70.7],
    "SensoryT5": [86.1, 86.1, None, None, 83.0, 83.0, None, None, 77.7, 77.9],
    "SarcasmCue": [83.0, 82.9, 74.1, 73.7, 73.4, 72.3, 79.4, 60.3, 74.0, 74.0],
    "EICR": [86.2, 84.3, 77.2, 75.3, 84.5, 83.8, 83.3, 70.4, 80.1, 80.3],
    "Gemini 2.0 Flash": [84.5, 83.3, 72.5, 70.6, 74.1, 72.7, 78.6, 63.8, 74.4, 72.6],
    "GPT-4o": [82.4, 82.1, 74.1, 70.0, 73.0, 72.0, 76.0, 59.4, 69.0, 68.2],
    "Claude 3.5 Sonnet": [82.9, 81.4, 73.1, 72.4, 76.8, 76.6, 74.7, 61.2, 75.1, 75.1],
    "Qwen-Max": [84.1, 82.9, 77.4, 75.8, 78.4, 76.3, 80.4, 65.7, 76.9, 75.6],
    "LLaMA SFT": [79.3, 77.1, 70.6, 68.9, 75.3, 74.9, 74.9, 61.4, 71.9, 70.4],
    "LLaMA 0-shot": [74.2, 72.2, 67.7, 65.3, 69.7, 67.9, 69.2, 55.4, 62.4, 61.5],
    "LLaMA 5-shot": [76.9, 74.1, 69.2, 66.7, 70.1, 68.8, 70.1, 55.9, 62.4, 61.9],
    "Qwen SFT": [78.2, 75.1, 71.9, 70.2, 74.1, 72.0, 71.7, 62.4, 70.9, 70.4],
    "Qwen 0-shot": [73.9, 71.5, 68.7, 65.9, 67.7, 66.9, 70.2, 56.4, 61.6, 61.2],
    "Qwen 5-shot": [75.2, 73.9, 70.2, 67.9, 71.9, 69.1, 69.3, 55.1, 61.9, 62.0],
    "Sarcasm-R1": [87.3, 85.4, 79.2, 77.3, 85.6, 84.4, 85.4, 72.3, 82.1, 81.9],
}
R1_TABLE_3 = {
    "without_language": [80.9, 74.6, 75.1, 70.5, 82.6, 77.3, 81.8, 62.7, 80.2, 78.3],
    "without_context": [86.1, 81.2, 77.9, 74.3, 80.7, 74.3, 83.4, 63.0, 79.1, 74.3],
    "without_emotion": [82.7, 79.1, 73.3, 71.2, 81.9, 76.2, 78.9, 63.3, 78.1, 77.2],
    "full": [87.3, 85.4, 79.2, 77.3, 85.6, 84.4, 85.4, 72.3, 82.1, 81.9],
}
# Without language against without emotion: t and p.
R1_TABLE_4 = {"ghosh": (-1.55, 0.165), "isarcasm": (12.2, 5.7e-6)}

# Accuracy, then F1, precision and recall: macro, sarcastic and plain.
REDSD_TABLE_5 = {
    "GPT-3.5-turbo": [57.2, 52.8, 67.0, 59.3, 38.3, 81.5, 25.0, 67.3, 52.5, 93.6],
    "GPT-4-turbo": [88.0, 87.8, 88.2, 87.7, 89.0, 86.2, 92.0, 86.7, 90.3, 83.3],
    "Claude 3.5 haiku": [66.9, 61.3, 78.9, 64.8, 76.0, 61.7, 98.9, 46.6, 96.0, 30.8],
    "Claude 3.5 sonnet": [88.0, 87.7, 89.3, 87.4, 89.5, 83.3, 96.6, 85.9, 95.3, 78.2],
    "LLaMA 3.1 8B": [58.4, 46.3, 78.0, 55.8, 71.8, 56.1, 100.0, 20.7, 100.0, 11.5],
    "LLaMA 3.1 70B": [75.9, 74.4, 80.0, 74.7, 80.6, 70.3, 94.3, 68.3, 89.6, 55.1],
    "LLaMA 3.1 405B": [67.5, 62.6, 77.6, 65.5, 76.1, 62.3, 97.7, 49.1, 92.9, 33.3],
    "BERT-base": [74.5, 74.5, 74.5, 74.5, 76.0, 76.1, 75.9, 73.0, 72.8, 73.1],
    "BERT-large": [73.9, 73.8, 73.9, 73.8, 75.8, 74.7, 77.0, 71.8, 73.1, 70.5],
    "RoBERTa-base": [75.5, 75.2, 75.5, 75.2, 77.5, 75.5, 79.5, 73.0, 75.5, 70.8],
    "RoBERTa-large": [73.8, 73.6, 73.8, 73.6, 75.6, 74.7, 76.7, 71.6, 73.0, 70.5],
    "Human Evaluation": [84.5, 84.4, 85.5, 84.5, 85.0, 86.0, 85.1, 83.8, 85.0, 84.0],
}
# Accuracy on each device but self-deprecation, by model and training data.
REDSD_TABLE_6 = {
    ("BERT-base", "csc"): [53.4, 83.3, 66.5, 62.5, 64.0, 65.0, 54.5, 42.9],
    ("BERT-base", "mustard"): [61.5, 66.7, 59.7, 53.1, 59.2, 61.3, 58.0, 57.1],
    ("BERT-base", "without_dca"): [76.4, 75.0, 80.1, 75.0, 77.7, 53.8, 69.6, 50.0],
    ("BERT-large", "csc"): [62.2, 91.7, 66.1, 62.5, 65.8, 60.0, 65.2, 35.7],
    ("BERT-large", "mustard"): [56.8, 75.0, 58.9, 40.6, 54.8, 57.5, 58.0, 57.1],
    ("BERT-large", "without_dca"): [73.0, 91.7, 75.8, 62.5, 77.7, 56.2, 69.6, 60.7],
    ("RoBERTa-base", "csc"): [56.8, 66.7, 61.0, 56.2, 60.3, 75.0, 71.4, 42.9],
    ("RoBERTa-base", "mustard"): [58.1, 58.3, 60.6, 51.6, 59.6, 73.8, 50.9, 50.0],
    ("RoBERTa-base", "without_dca"): [73.6, 83.3, 76.3, 67.2, 72.9, 61.3, 69.6, 71.4],
    ("RoBERTa-large", "csc"): [58.1, 75.0, 71.6, 62.5, 64.0, 65.0, 63.4, 39.3],
    ("RoBERTa-large", "mustard"): [62.2, 77.8, 62.7, 52.1, 66.2, 73.3, 48.8, 42.9],
    ("RoBERTa-large", "without_dca"): [73.6, 83.3, 71.6, 75.0, 71.6, 65.0, 69.6, 71.4],
}
# Macro-F1 on CSC, MUStARD and RedSD.
REDSD_TABLE_7 = {
    ("BERT-base", "csc"): [67.7, 49.9, 56.1],
    ("BERT-base", "mustard"): [50.9, 64.1, 59.2],
    ("BERT-base", "without_dca"): [56.6, 46.0, 74.7],
    ("BERT-large", "csc"): [68.1, 56.1, 64.5],
    ("BERT-large", "mustard"): [48.4, 57.7, 55.2],
    ("BERT-large", "without_dca"): [55.2, 53.7, 73.2],
    ("RoBERTa-base", "csc"): [68.8, 56.4, 63.2],
    ("RoBERTa-base", "mustard"): [53.9, 65.2, 59.1],
    ("RoBERTa-base", "without_dca"): [55.8, 53.4, 73.6],
    ("RoBERTa-large", "csc"): [69.1, 56.4, 64.0],
    ("RoBERTa-large", "mustard"): [49.9, 54.2, 59.4],
    ("RoBERTa-large", "without_dca"): [54.0, 60.1, 72.7],
}
TABLE_8_ARMS = ("without_dca", "without_cda", "irony_only", "full")
REDSD_TABLE_8 = {
    "BERT-base": [74.7, 57.8, 60.8, 74.5],
    "BERT-large": [73.2, 57.0, 63.8, 73.8],
    "RoBERTa-base": [73.6, 52.8, 62.4, 75.2],
    "RoBERTa-large": [72.7, 55.3, 62.1, 73.6],
}

_SAME_MODELS = {
    "bert-base-uncased": "BERT-base",
    "bert-large-uncased": "BERT-large",
    "roberta-base": "RoBERTa-base",
    "roberta-large": "RoBERTa-large",
    "llama-3.1-8b-instruct": "LLaMA 3.1 8B",
    "qwen2-7b-instruct": "Qwen",
}


def published_name(model: str) -> str | None:
    """What the papers call this model, if they have it."""
    return _SAME_MODELS.get(model.rpartition("/")[2].lower())
