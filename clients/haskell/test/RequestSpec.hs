{-# LANGUAGE OverloadedStrings #-}

module RequestSpec (spec) where

import Data.Aeson (decode, toJSON)
import Data.Complex (Complex ((:+)))
import Data.Foldable (for_)
import Data.Function ((&))
import Data.Proxy (Proxy (..))
import Expectations
import qualified Tensorwell as T
import Test.Hspec

spec :: Spec
spec = do
  it "keeps integer literals apart from decimal ones" $
    map toJSON [1, 1.0, -0.0, 2 ^ (64 :: Int) - 1, 1 / 0 :: T.Scalar]
      `shouldBe` ["1", "1.0", "-0.0", "18446744073709551615", "Infinity"]
  it "widens mixed arithmetic as Python does" $
    [T.Boolean True + 1, 2 * 0.25, T.Complex (1 :+ 2) - 1] `shouldBe` [T.Real (T.Whole 2), 0.5, T.Complex (0 :+ 2)]
  it "spells each device as the server does" $
    map toJSON [T.DefaultDevice, T.CudaIfAvailable, T.Cpu, T.Cuda, T.CudaIndex 3]
      `shouldBe` ["default", "cuda_if_available", "cpu", "cuda", "cuda:3"]
  for_ sent $ \(behaviour, wanted, json) ->
    it behaviour $ Just (toJSON wanted) `shouldBe` decode json
  it "matches every spec of a request, hidden and overwritten ones too" $ do
    let specs = T.requestTensors recorded
    [name | T.TensorSpec {T.specName = name} <- specs] `shouldBe` ["skipped", "embedding", "head"]
    [(isHidden, ranges) | T.TensorSpec _ _ _ _ _ isHidden ranges _ <- specs]
      `shouldBe` [(True, []), (False, [T.Overwrite 0 2 0, T.Overwrite 4 5 7]), (False, [])]
  it "fills in torch's defaults" $ do
    [T.zeros [2], T.ones [2], T.empty [2], T.full [2] 7, T.values [1], T.eye 2]
      `shouldBe` [T.Zeros [2], T.Ones [2], T.Empty [2], T.Full [2] 7, T.Values [1] Nothing, T.EyeWithDiagonal 2 2 0]
    [T.arange 5, T.linspace 2 3 4, T.tril [2, 3], T.triu [2, 3]]
      `shouldBe` [T.Arange 0 5 1 Nothing, T.Linspace 2 3 4 Nothing, T.Tril [2, 3] 0 1, T.Triu [2, 3] 0 1]
    [T.rand [2], T.randn [2], T.randint [2] 9, T.randperm 3]
      `shouldBe` [T.Rand [2] 0 1 Nothing, T.Randn [2] 0 1 Nothing, T.Randint [2] 0 9 Nothing, T.Randperm 3 Nothing Nothing]
  it "has hasktorch's constructors, with hasktorch's facts" $ do
    let dtypes = map read (words "Bool UInt8 Int8 Int16 Int32 Int64 Half Float Double ComplexHalf ComplexFloat ComplexDouble QInt8 QUInt8 QInt32 BFloat16")
    map T.byteLength dtypes `shouldBe` [1, 1, 1, 2, 4, 8, 2, 4, 8, 4, 8, 16, 1, 1, 4, 2]
    filter T.isIntegral dtypes `shouldBe` take 6 dtypes
    filter T.isComplex dtypes `shouldBe` [T.ComplexHalf, T.ComplexFloat, T.ComplexDouble]
  it "takes Int for int64" $
    T.elementDType (Proxy :: Proxy Int) `shouldBe` T.Int64
  for_ ["", "localhost:8000", "ftp://localhost", "http://", "http://localhost/?a=1", "http://localhost:99999"] $ \url ->
    it ("refuses the URL " <> show url) $
      T.connect url `throwsError` ("InvalidConfig", "URL")
  for_ unusable $ \(cause, config) ->
    it ("refuses an unusable " <> cause) $
      T.newClient config `throwsError` ("InvalidConfig", cause)
  where
    recorded =
      T.request
        [ T.tensor "skipped" (T.rand [4]) & T.hidden,
          T.tensor "embedding" (T.randn [4, 2]) & T.withOverwrite 0 2 0 & T.withOverwrite 4 5 7,
          T.tensor "head" (T.copy "embedding")
        ]
    sent =
      [ ( "leaves out diagonal, hidden and overwrite at their defaults",
          T.tensor "x" (T.EyeWithDiagonal 2 3 0),
          "{\"name\":\"x\",\"op\":\"eye\",\"n\":2,\"m\":3}"
        ),
        ( "sends no dtype for a copy that sets none",
          T.tensor "x" (T.copy "w"),
          "{\"name\":\"x\",\"op\":\"copy\",\"of\":\"w\"}"
        ),
        ( "sends bytes as padded base64, under the dtype that was set last",
          T.tensor "x" (T.bytes [2] T.Int8 "\251\255") & T.withDType T.UInt8,
          "{\"name\":\"x\",\"op\":\"bytes\",\"shape\":[2],\"dtype\":\"uint8\",\"data\":\"+/8=\"}"
        )
      ]
    unusable =
      [ ("API key", T.defaultConfig {T.configApiKey = Just "two\r\nlines"}),
        ("configTimeout", T.defaultConfig {T.configTimeout = Just 0}),
        ("configRetries", T.defaultConfig {T.configRetries = -1}),
        ("configMaxBytes", T.defaultConfig {T.configMaxBytes = -1})
      ]
