"""The main job on real data: ``python -m mdstats.demo``."""

import mdstats as md


def main() -> None:
    concrete = md.datasets.concrete()
    formulas = {
        "OLS": "compressive_strength ~ cement + age",
        "MDVLM": "compressive_strength ~ real(cement) + real(age)",
        "MDVLM-IA": "compressive_strength ~ real(cement) + imag(age)",
    }
    fits = {name: md.mdvlm(formula, concrete).fit() for name, formula in formulas.items()}
    print(fits["MDVLM-IA"].summary(), end="\n\n")
    print(md.compare(fits).round(2).to_string())


if __name__ == "__main__":
    main()
